// Writes a Tiled map of grass, trees and water, with the village's tilesets.
import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { ROOT } from "./harness.js";

const [GRASS, WATER, TREE] = [1, 112, 1001];

/** The south-eastern quarter is water. */
export function writeLargeMap(world, side) {
  const layer = (name, gidAt) => {
    const gids = new Uint32Array(side * side).map((_, at) => gidAt(at % side, Math.floor(at / side)));
    const data = `<data encoding="base64" compression="zlib">${deflateSync(gids).toString("base64")}</data>`;
    return `<layer name="${name}" width="${side}" height="${side}">${data}</layer>`;
  };
  const isWet = (x, y) => x >= side / 2 && y >= side / 2;
  cpSync(join(ROOT, "scripts/maps"), join(world, "maps"), { recursive: true });
  writeFileSync(
    join(world, "maps/large.tmx"),
    `<map orientation="orthogonal" width="${side}" height="${side}" tilewidth="16" tileheight="16">
    <tileset firstgid="${GRASS}" source="tiles.tsx"/><tileset firstgid="${TREE}" source="trees.tsx"/>
    ${layer("ground", (x, y) => (isWet(x, y) ? WATER : GRASS + ((x + 3 * y) % 4)))}
    ${layer("collision", (x, y) => (x % 16 === 2 && y % 12 === 1 && !isWet(x, y) ? TREE + (((x + y) >> 2) % 4) : 0))}
    </map>`,
  );
  writeFileSync(join(world, "world.toml"), '[world]\nmap = "maps/large.tmx"\n');
}
