// What the service and the worker send. Only the type checker reads this file.

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {{left: number, top: number, right: number, bottom: number}} Bounds
 * @typedef {{code: string, message: string, detail?: string, file?: string | null, line?: number | null}} Problem
 */

/**
 * @typedef {object} World
 * @property {string} name
 * @property {number} tick
 * @property {number} tick_rate
 * @property {number} time
 * @property {boolean} paused
 * @property {boolean} at_breakpoint
 * @property {number} actors
 * @property {string} scripts_version
 * @property {string} process
 * @property {string | null} trouble
 */

/**
 * @typedef {object} LastReload
 * @property {number} number
 * @property {Problem | null} error
 * @property {string} scripts_version
 * @property {number} in_quarantine
 * @property {string[]} needs_restart
 */

/**
 * @typedef {object} Listed
 * @property {string} id
 * @property {string} kind
 * @property {string | null} name
 * @property {number | null} x
 * @property {number | null} y
 * @property {"running" | "paused" | "quarantined"} status
 * @property {number} mailbox
 */

/**
 * @typedef {{at: string | null, function?: string | null, source: string | null}} Frame
 * @typedef {{name: string, type: string, value: string}} Local
 * @typedef {Frame & {task: string, status: string, due: number | null, stack: Frame[], locals: Local[]}} Task
 * @typedef {{tick: number, reason: string, task?: string, error?: string, traceback: string[]}} Quarantine
 * @typedef {{tick: number | null, kind: string, text: string, at?: string}} Happening
 * @typedef {{name: string, from: string | null, tick: number, payload: unknown}} Letter
 */

/**
 * @typedef {object} Details
 * @property {unknown} state
 * @property {number} memory
 * @property {boolean} connected
 * @property {Task[]} tasks
 * @property {number} task_count
 * @property {Letter[]} mail
 * @property {Letter[]} recent
 * @property {Point[] | null} path
 * @property {Quarantine} [quarantine]
 * @property {string} [follows]
 * @property {string} [flees]
 * @property {{radius: number, cone: number}} [sight] The cone's full angle is in degrees.
 * @property {{name: string, state: string}[]} states
 *
 * @typedef {Listed & Details} Actor
 */

/**
 * @typedef {{shape: string, points?: Point[]}} Outline
 * @typedef {Point & {name: string, class: string, width: number, height: number} & Outline} MapObject
 */

/**
 * @typedef {object} Terrain
 * @property {string} version
 * @property {string} tiles_version
 * @property {boolean} bounded
 * @property {number} left
 * @property {number} top
 * @property {number} width
 * @property {number} height
 * @property {string[]} walls
 * @property {MapObject[]} objects
 * @property {{name: string, mode: string, outline: Point[]}[]} zones
 */

/**
 * @typedef {{index: number | null, transparent: string | null}} ImageRef
 * @typedef {[left: number, top: number, width: number, height: number]} Rectangle
 * @typedef {[gid: number, ...place: Rectangle, rotation: number, opacity: number]} Sprite
 * @typedef {{orientation: string, tile_width: number, tile_height: number}} Grid
 * @typedef {Grid & {background: string | null, images: string[], tilesets: Tileset[], layers: Layer[]}} Tiles
 */

/**
 * @typedef {object} Tileset
 * @property {string} name
 * @property {number} first_gid
 * @property {ImageRef | null} image
 * @property {number} tile_width
 * @property {number} tile_height
 * @property {number} columns
 * @property {number} margin
 * @property {number} spacing
 * @property {[number, number]} offset
 * @property {boolean} fits_grid
 * @property {{id: number, image: ImageRef | null, region: Rectangle | null, colour: string | null}[]} tiles
 */

/**
 * @typedef {object} Layer
 * @property {string} name
 * @property {boolean} visible
 * @property {number} opacity
 * @property {[number, number]} offset
 * @property {Rectangle} bounds
 * @property {ImageRef | null} image
 * @property {Sprite[]} sprites
 */

/**
 * A part of a map's picture. `left` and `top` are in the map's pixels, and `shrink` of those make one of its own.
 * @typedef {{left: number, top: number, side: number, shrink: number}} Square
 */

/**
 * With no square, the worker loads the map's tilesets.
 * @typedef {{token: string | null, square: Square | null}} WorkerRequest
 * @typedef {{type: "loaded", grid: Grid, extent: Bounds | null, background: string | null, problems: string[]}
 *   | {type: "painted", square: Square, bitmap: ImageBitmap}
 *   | {type: "failed", cause: string}} WorkerAnswer
 */

/**
 * @typedef {object} ScriptError
 * @property {number} number
 * @property {number} count
 * @property {number} tick
 * @property {{id: string, name: string | null, count: number}[]} actors
 * @property {string} actor
 * @property {string} kind
 * @property {string | null} name
 * @property {string | null} task
 * @property {string} message
 * @property {string[]} traceback
 */

/**
 * @typedef {object} Profile
 * @property {number} seconds
 * @property {{kind: string, handler: string, runs: number, steps: number, seconds: number}[]} handlers
 * @property {{kind: string, at: string, source: string | null, samples: number}[]} lines
 */

export {};
