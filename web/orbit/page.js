// The page's elements, and the functions that the Rust side calls.

export const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("canvas"));
export const variant = /** @type {HTMLSelectElement} */ (document.getElementById("variant"));
export const picker = /** @type {HTMLInputElement} */ (document.getElementById("picker"));
export const progress = /** @type {HTMLProgressElement} */ (document.getElementById("progress"));
export const status = /** @type {HTMLOutputElement} */ (document.getElementById("status"));

/** How long a build runs before the browser gets a turn, in milliseconds. */
const BUDGET = 8;
let turnEnded = 0;

/** @param {string} message */
export function say(message) {
  status.value = message;
  status.className = "";
}

/** @param {unknown} error */
export function fail(error) {
  status.value = error instanceof Error ? error.message : String(error);
  status.className = "error";
}

/** @param {number} fraction */
export function showProgress(fraction) {
  progress.value = fraction;
}

/**
 * Lets the browser draw and take input. Unlike a timer, a message is not delayed, even in a hidden tab.
 * @returns {Promise<void>}
 */
export function turn() {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
      port1.close();
      turnEnded = performance.now();
      resolve();
    };
    port2.postMessage(null);
  });
}

/** @returns {Promise<void> | undefined} */
export function turnIfDue() {
  return performance.now() - turnEnded > BUDGET ? turn() : undefined;
}
