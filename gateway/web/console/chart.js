import { fill, h } from "./dom.js";

const SAMPLES = 60;

/** @param {string} tag */
const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

/**
 * The last minute of one figure, from zero to its peak.
 * @param {string} title
 */
export function chart(title) {
  /** @type {number[]} */
  const samples = [];
  const [drawing, area, line, latest, scale] = [
    shape("svg"),
    shape("polygon"),
    shape("polyline"),
    h("strong"),
    h("div", { className: "quiet" }),
  ];
  drawing.setAttribute("viewBox", `0 0 ${SAMPLES - 1} 1`);
  drawing.setAttribute("preserveAspectRatio", "none");
  drawing.ariaHidden = "true";

  /** @param {number} value */
  function add(value) {
    if (samples.push(Math.round(value)) > SAMPLES) samples.shift();
    const [peak, first] = [Math.max(...samples), SAMPLES - samples.length];
    const points = samples.map((sample, index) => `${first + index},${1 - sample / (peak || 1)}`).join(" ");
    line.setAttribute("points", points);
    area.setAttribute("points", `${first},1 ${points} ${SAMPLES - 1},1`);
    latest.textContent = Math.round(value).toLocaleString();
    scale.textContent = `Last minute, peak ${peak.toLocaleString()}`;
  }
  return { element: h("figure", {}, h("figcaption", {}, title, latest), fill(drawing, area, line), scale), add };
}
