---@meta

---The service's log, on standard error. Each function joins its arguments with spaces.
---@class greenroom.log
log = {}

---@param ... any
function log.debug(...) end

---@param ... any
function log.info(...) end

---@param ... any
function log.warn(...) end

---@param ... any
function log.error(...) end

---Prometheus metrics, named `greenroom_script_<name>` and shared by all actors.
---@class greenroom.metrics
metrics = {}

---Adds to a counter.
---@param name string Letters, digits and `_`, best ending in `_total`.
---@param amount? number Not negative. The default is 1.
function metrics.count(name, amount) end

---Sets a gauge.
---@param name string Letters, digits and `_`.
---@param value number
function metrics.gauge(name, value) end
