// What the test drivers post to tests/product/web.rs: a step on each line.

/**
 * @typedef {object} Step
 * @property {string} name
 * @property {string} status What the page says.
 * @property {number[]} [hits] For each pixel, its ray and its hit in 12 words.
 * @property {number[]} [picture] The canvas as RGBA bytes.
 */

/**
 * Posts the steps that `drive` yields, and last its error if it has one.
 * @param {() => AsyncIterable<Step>} drive
 */
export async function report(drive) {
  const steps = [];
  try {
    for await (const step of drive()) {
      steps.push(step);
    }
  } catch (error) {
    steps.push({ name: "error", status: `${error}; the page says: ${status()}` });
  }
  await fetch("/", { method: "POST", body: steps.map((step) => JSON.stringify(step)).join("\n") });
}

export function status() {
  return document.querySelector("output")?.value ?? "";
}

/** @param {() => boolean} isTrue */
export async function until(isTrue) {
  const start = performance.now();
  while (!isTrue()) {
    if (performance.now() - start > 120_000) {
      throw new Error(`waited in vain for ${isTrue}`);
    }
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}

/** @param {HTMLCanvasElement} canvas */
export function picture(canvas) {
  const { width, height } = canvas;
  const copy = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(width, height).getContext("2d"));
  copy.drawImage(canvas, 0, 0);
  return [...copy.getImageData(0, 0, width, height).data];
}
