// The worker that paints one map's tiles, so that this never delays a frame. Its addresses are relative to web/.
import { credentials, explain, get } from "./api.js";
import { Painter } from "./painter.js";
import { parseColour, Tilesets } from "./tileset.js";

/** @import { Tiles, WorkerAnswer, WorkerRequest } from "./types.js" */

/** @type {Painter | null} */
let painter = null;

/**
 * @param {WorkerRequest} request
 * @returns {Promise<WorkerAnswer>}
 */
async function answer({ token, square }) {
  credentials.token = token;
  if (painter && square) return { type: "painted", square, bitmap: await painter.paint(square) };

  /** @type {Tiles} */
  const tiles = await get("../v1/map/tiles");
  const tilesets = new Tilesets(tiles);
  await tilesets.load();
  const { orientation, tile_width, tile_height } = tiles;
  // An IntGrid's colours are a picture too, but no reason to hide the walls if all the images are missing.
  const hasPicture = tilesets.hasImages || (tilesets.problems.length === 0 && tilesets.hasColours);
  painter = hasPicture ? new Painter(tilesets) : null;
  return {
    type: "loaded",
    grid: { orientation, tile_width, tile_height },
    extent: painter?.extent() ?? null,
    background: parseColour(tiles.background),
    problems: tilesets.problems,
  };
}

addEventListener("message", async ({ data }) => {
  /** @type {WorkerAnswer} */
  const reply = await answer(data).catch((error) => ({ type: "failed", cause: explain(error) }));
  postMessage(reply, { transfer: reply.type === "painted" ? [reply.bitmap] : [] });
});
