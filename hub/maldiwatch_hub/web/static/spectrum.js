// A zoomable spectrum, with its reference's landmarks mirrored below it.

import { whyRefused } from "./refusals.js";

const PATIENCE_MS = 60_000;
const MARGIN = { left: 58, right: 20, top: 26, bottom: 30 };
const SPECTRUM_SHARE = 0.78;
const NARROWEST = 20;
const AROUND_PEAK = 120;
const LABEL_WIDTH = 42;
const MOST_MARKED = 20;
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

let figure, canvas, readout, pen, trace, listeners;

// A live update replaces the figure when another spot is to be drawn.
async function load() {
  const mine = document.getElementById("spectrum");
  if (mine === figure) return;
  listeners?.abort();
  figure = mine;
  if (!mine) return;
  const answer = await fetchTrace(mine.dataset.source);
  if (mine !== figure) return;
  [canvas, readout] = [mine.querySelector("canvas"), mine.querySelector("output")];
  mine.querySelector(".chart").hidden = !answer.trace;
  mine.querySelector(".warning").textContent = answer.trace ? "" : `No spectrum is drawn. ${answer.why}`;
  if (!answer.trace) return;
  [pen, trace, listeners] = [canvas.getContext("2d"), answer.trace, new AbortController()];
  start(listeners.signal);
}

async function fetchTrace(source) {
  try {
    const response = await fetch(source, { redirect: "manual", signal: AbortSignal.timeout(PATIENCE_MS) });
    return response.ok ? { trace: await response.json() } : { why: await whyRefused(response) };
  } catch {
    return { why: "The server did not answer. Reload the page to try again." };
  }
}

document.addEventListener("redrawn", load);
load();

function start(signal) {
  const whole = [trace.mz[0], trace.mz.at(-1)];
  let [low, high] = whole;
  let drag = null;

  const width = () => canvas.clientWidth - MARGIN.left - MARGIN.right;
  const toX = (mz) => MARGIN.left + ((mz - low) / (high - low)) * width();
  const toMz = (x) => low + ((x - MARGIN.left) / width()) * (high - low);
  const redraw = () => draw(low, high, toX, drag);

  function show(from, to) {
    const span = Math.min(Math.max(to - from, NARROWEST), whole[1] - whole[0]);
    low = Math.min(Math.max((from + to - span) / 2, whole[0]), whole[1] - span);
    high = low + span;
    readout.textContent = `m/z ${Math.round(low)} to ${Math.round(high)}, as acquired. ${caption()}`;
    redraw();
  }

  const move = (left, right) => show(low + left * (high - low), high + right * (high - low));
  const commands = {
    "+": () => move(0.25, -0.25),
    "=": () => commands["+"](),
    "-": () => move(-0.5, 0.5),
    0: () => show(...whole),
    ArrowLeft: () => move(-0.2, -0.2),
    ArrowRight: () => move(0.2, 0.2),
  };

  canvas.addEventListener("keydown", (event) => {
    if (!commands[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    commands[event.key]();
  });
  canvas.addEventListener("dblclick", commands[0]);
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    drag = [event.offsetX, event.offsetX];
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return;
    drag[1] = event.offsetX;
    redraw();
  });
  canvas.addEventListener("lostpointercapture", () => {
    const [from, to] = drag.sort((a, b) => a - b);
    drag = null;
    if (to - from > 5) show(toMz(from), toMz(to));
    else redraw();
  });
  const onClick = ({ target }) => {
    const { command, mz } = target.closest("button")?.dataset ?? {};
    if (command) commands[command]();
    if (!mz) return;
    show(Number(mz) - AROUND_PEAK, Number(mz) + AROUND_PEAK);
    canvas.focus();
  };
  document.addEventListener("click", onClick, { signal });
  document.addEventListener("redrawn", redraw, { signal });
  const observer = new ResizeObserver(redraw);
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
  show(...whole);
}

function caption() {
  if (trace.landmarks.length) return "Below it, the peaks of the instrument's reference.";
  if (trace.reference) return "The instrument's reference has nothing like it.";
  return "The instrument has no reference yet.";
}

function draw(low, high, toX, drag) {
  const style = getComputedStyle(canvas);
  const colour = (name) => (pen.strokeStyle = pen.fillStyle = style.getPropertyValue(name));
  const visible = (mz) => mz >= low && mz <= high;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${style.fontFamily}`;
  pen.textAlign = "center";
  const bottom = canvas.clientHeight - MARGIN.bottom;
  const zero = MARGIN.top + (bottom - MARGIN.top) * (trace.landmarks.length ? SPECTRUM_SHARE : 1);
  const points = [...trace.mz.keys()].filter((i) => visible(trace.mz[i]));
  const tallest = points.reduce((most, i) => Math.max(most, trace.intensity[i]), 0) || 1;
  const toY = (intensity) => zero - (intensity / tallest) * (zero - MARGIN.top - 4);

  drawIntensityAxis(tallest, toY, colour);
  for (const mz of ticks(low, high, canvas.clientWidth / 80)) {
    colour("--line");
    pen.fillRect(toX(mz), MARGIN.top, 1, bottom - MARGIN.top);
    colour("--quiet");
    pen.fillText(mz, toX(mz), bottom + 18);
  }

  colour("--quiet");
  for (const { mz, weight } of trace.landmarks.filter(({ mz }) => visible(mz))) {
    pen.fillRect(toX(mz) - 0.75, zero + 2, 1.5, Math.max(4, weight * (bottom - zero - 2)));
  }

  colour("--finding");
  let labelled = -Infinity;
  const driving = new Set([...document.querySelectorAll("[data-mz]")].map(({ dataset }) => Number(dataset.mz)));
  const marked = [...driving].filter(visible).sort((a, b) => a - b);
  // A whole panel's peaks would hide the spectrum, so those wait for a closer look.
  for (const mz of marked.length > MOST_MARKED ? [] : marked) {
    for (let y = MARGIN.top; y < zero; y += 7) pen.fillRect(toX(mz) - 0.5, y, 1, 3);
    if (toX(mz) - labelled < LABEL_WIDTH) continue;
    labelled = toX(mz);
    pen.fillText(mz.toFixed(), labelled, MARGIN.top - 6);
  }

  colour("--accent");
  pen.lineJoin = "round";
  pen.beginPath();
  for (const i of points) {
    if (trace.centroided) pen.moveTo(toX(trace.mz[i]), zero);
    pen.lineTo(toX(trace.mz[i]), toY(trace.intensity[i]));
  }
  pen.stroke();

  pen.globalAlpha = 0.15;
  if (drag) pen.fillRect(drag[0], MARGIN.top, drag[1] - drag[0], bottom - MARGIN.top);
}

function drawIntensityAxis(tallest, toY, colour) {
  pen.save();
  pen.textAlign = "right";
  for (const intensity of ticks(0, tallest, 5)) {
    colour("--line");
    pen.fillRect(MARGIN.left, toY(intensity), canvas.clientWidth - MARGIN.left - MARGIN.right, 1);
    colour("--quiet");
    pen.fillText(BRIEF.format(intensity), MARGIN.left - 6, toY(intensity) + 4);
  }
  pen.textAlign = "center";
  pen.rotate(-Math.PI / 2);
  pen.fillText("Intensity", -toY(tallest / 2), 10);
  pen.restore();
}

function* ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((n) => n * power).find((n) => n >= rough);
  for (let n = Math.ceil(low / step); n * step <= high; n++) yield n * step;
}
