// Runs beside the web example, and uses it through the events that a user would cause.

import { canvas, picker, progress, variant } from "../orbit/page.js";
import { picture, report, status, until } from "./report.js";

/** @param {string} name */
function choose(name) {
  variant.value = name;
  variant.dispatchEvent(new Event("change"));
}

/**
 * Drops a file on the page, or chooses several in its picker. It counts the turns that other scripts get in the middle of the build.
 * @param {string[]} names
 */
async function drop(...names) {
  const dataTransfer = new DataTransfer();
  for (const name of names) {
    dataTransfer.items.add(new File([await (await fetch(`/${name}`)).blob()], name));
  }
  if (names.length === 1) {
    canvas.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
  } else {
    picker.files = dataTransfer.files;
    picker.dispatchEvent(new Event("change"));
  }
  const seen = new Set();
  await until(() => seen.add(progress.value) && progress.hidden === true);
  return [...seen].filter((fraction) => fraction > 0 && fraction < 1).length;
}

report(async function* () {
  const { viewer } = await import("../orbit/main.js");
  /** @param {string} name */
  const look = async (name) => {
    await until(() => viewer.frames() > 0);
    const words = await viewer.pixels(0, canvas.width * canvas.height);
    const hits = [...words.filter((_, i) => i % 16 < 12)];
    return { name, status: `${variant.value}: ${status()}`, hits };
  };

  for (const { value } of variant.options) {
    choose(value);
    // A canvas can be read until the browser presents it.
    const drawn = viewer.draw();
    const first = picture(canvas);
    await drawn;
    yield { ...(await look(value)), picture: first };
  }

  yield { name: "turns", status: `${await drop("hills.glb")}` };
  for (const { value } of variant.options) {
    choose(value);
    yield await look(`glb ${value}`);
  }
  for (const name of await (await fetch("/compressed.json")).json()) {
    await drop(name);
    yield await look(name);
  }
  await drop("hills.glb");
  canvas.dispatchEvent(new PointerEvent("pointermove", { buttons: 1, movementX: 90, movementY: 30 }));
  canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: -1 }));
  yield await look("orbited");

  await drop("hills.gltf");
  yield await look("alone");
  await drop("hills.bin", "hills.gltf");
  yield await look("gltf");
  await drop("hills.xrq");
  yield await look("xrq");
  choose("ShortStackNoMultibox");
  yield await look("multibox");
});
