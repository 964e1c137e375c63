// What the browser remembers. Storage may be full or forbidden, and then the console only forgets.

/**
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} key
 * @returns {unknown}
 */
export function recall(area, key) {
  try {
    return JSON.parse(window[area].getItem(`greenroom.${key}`) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {"localStorage" | "sessionStorage"} area
 * @param {string} key
 * @param {unknown} value `null` forgets it.
 */
export function remember(area, key, value) {
  try {
    if (value === null) window[area].removeItem(`greenroom.${key}`);
    else window[area].setItem(`greenroom.${key}`, JSON.stringify(value));
  } catch {
    // It lasts as long as the page does.
  }
}
