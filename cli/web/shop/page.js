/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const button = (id) => /** @type {HTMLButtonElement} */ (part(id));

/**
 * Runs `refresh` now and then every two seconds.
 * @param {() => Promise<void>} refresh
 */
export async function keepFresh(refresh) {
  await refresh().finally(() => setTimeout(keepFresh, 2000, refresh));
}

/** @param {number} seconds */
export const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
