// The page is a function of `app`. Anything may change that, and the page is then drawn again.

import { render } from "./lib/dom.js";
import { onRedraw, start } from "./lib/store.js";
import { watchDrops } from "./parts/adding.js";
import { shell } from "./parts/shell.js";

onRedraw(() => render(document.getElementById("app"), shell()));
watchDrops();
start();
