// For what is drawn on a canvas, which no style sheet reaches.

import { Store } from "../../common/store.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
export const isDark = new Store(dark.matches);
dark.addEventListener("change", () => isDark.set(dark.matches));

export const color = (name: string) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
export const font = (pixels: number) => `${pixels}px ${getComputedStyle(document.body).fontFamily}`;
