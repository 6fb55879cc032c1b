// Runs beside the JavaScript page.

import { traced } from "../plain/main.js";
import { report, status } from "./report.js";

report(async function* () {
  const words = await traced.catch(() => []);
  yield { name: "traced", status: status(), hits: [...words] };
});
