// The service's routes. Addresses are relative, so the console also works under a proxy's prefix.

/** @import { Problem } from "./types.js" */

const TIMEOUT_MS = 70_000;

/** @type {{token: string | null}} */
export const credentials = { token: null };

/** The service has answered, and said no. */
export class Refusal extends Error {
  /** @param {Problem} problem */
  constructor(problem) {
    super(problem.message);
    this.problem = problem;
  }
}

/** A Lua float with a whole value, such as `1.0`, which a JavaScript number would show as the integer `1`. */
export class WholeFloat {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

/**
 * Reads JSON. An integer that a double cannot hold becomes a BigInt, where the browser gives its digits.
 * @param {string} text
 * @param {boolean} keepsFloats For Lua values that are only shown: `1.0` becomes a `WholeFloat`.
 */
export function parseJson(text, keepsFloats = false) {
  if (!keepsFloats && !/[:,[]-?\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const revive = (_, value, { source = "" } = {}) => {
    if (/^-?\d+$/.test(source)) return Number.isSafeInteger(value) ? value : BigInt(source);
    return keepsFloats && source && Number.isInteger(value) ? new WholeFloat(source) : value;
  };
  return JSON.parse(text, revive);
}

/**
 * @param {string} path
 * @param {RequestInit & {headers?: Record<string, string>}} options
 * @returns {Promise<Response>} A success, or a 304.
 */
export async function request(path, options = {}) {
  /** @type {Record<string, string>} */
  const headers = { ...options.headers };
  if (credentials.token) headers.Authorization = `Bearer ${credentials.token}`;
  const signal = AbortSignal.any([AbortSignal.timeout(TIMEOUT_MS), ...(options.signal ? [options.signal] : [])]);
  const response = await fetch(path, { ...options, headers, signal, cache: "no-store" });
  if (response.ok || response.status === 304) return response;

  const answer = await response.json().catch(() => null);
  throw new Refusal(answer?.error ?? { code: "http", message: `the service answered ${response.status}` });
}

/**
 * @template Answer
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export async function get(path, signal) {
  return parseJson(await (await request(path, { signal })).text());
}

/**
 * @template Answer
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<Answer>}
 */
export async function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return parseJson(await (await request(path, options)).text());
}

/** @param {string} ref An id or a name. */
export function actorPath(ref) {
  return `v1/actors/${encodeURIComponent(ref)}`;
}

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof TypeError) return "the service cannot be reached";
  if (error instanceof DOMException && error.name === "TimeoutError") return "the service has not answered";
  return error instanceof Error ? error.message : String(error);
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export function isRefusal(error, code) {
  return error instanceof Refusal && error.problem.code === code;
}
