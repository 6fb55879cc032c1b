// Turns the page's events into calls to the viewer, and draws its frames.

import { canvas, fail, picker, progress, say, variant } from "./page.js";
import init, { Exhibit, Viewer } from "./pkg/orbit.js";

/** The picture is left alone after this many frames. */
const FRAMES = 48;
const SCENE_FILE = /\.(glb|gltf|obj|stl|ply|xrq)$/i;

addEventListener("error", (event) => fail(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => fail(event.reason));

if (!navigator.gpu) {
  throw new Error("This page needs WebGPU, which browsers offer only over HTTPS or on localhost.");
}
await init();
export const viewer = await Viewer.open(canvas, await Exhibit.builtIn());
say(viewer.summary());

variant.addEventListener("change", () => {
  try {
    viewer.setVariant(variant.value);
    say(viewer.summary());
  } finally {
    variant.value = viewer.variant();
  }
});

canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
canvas.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
  if (buttons === 1) {
    viewer.orbit(-movementX / 200, movementY / 200, 1);
  }
});
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  viewer.orbit(0, 0, 1.1 ** Math.sign(event.deltaY));
});
canvas.addEventListener("dblclick", async ({ offsetX, offsetY }) => {
  const scale = canvas.width / canvas.clientWidth;
  const index = Math.floor(offsetY * scale) * canvas.width + Math.floor(offsetX * scale);
  const [instance, geometry, primitive] = (await viewer.pixels(index, 1)).subarray(9);
  say(instance === 0xffffffff ? "The sky" : `Instance ${instance}, geometry ${geometry}, triangle ${primitive}`);
});

addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  open([...(event.dataTransfer?.files ?? [])]);
});
picker.addEventListener("change", () => {
  open([...(picker.files ?? [])]);
  // Otherwise choosing the same file again would be no change.
  picker.value = "";
});

/** @param {File[]} files A scene, and the buffers and images that it names. */
async function open(files) {
  if (files.length === 0 || !progress.hidden) {
    return;
  }
  files.sort((a, b) => Number(SCENE_FILE.test(b.name)) - Number(SCENE_FILE.test(a.name)));
  say(`Building ${files[0].name}`);
  progress.value = 0;
  progress.hidden = false;
  try {
    const contents = await Promise.all(files.map(async (file) => new Uint8Array(await file.arrayBuffer())));
    viewer.show(await Exhibit.load(files.map((file) => file.name), contents));
    say(viewer.summary());
  } catch (error) {
    fail(error);
  } finally {
    progress.hidden = true;
  }
}

/** Waiting for the GPU keeps a slow one from queueing frames behind the pointer. */
async function frame() {
  if (viewer.frames() < FRAMES) {
    await viewer.draw();
  }
  requestAnimationFrame(frame);
}
requestAnimationFrame(frame);
