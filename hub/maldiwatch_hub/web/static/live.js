// Keeps each element marked data-live equal to the server's, and says so when it cannot.

import { whyRefused } from "./refusals.js";

const PAUSE_MS = 1000 * Number(document.body.dataset.refresh);
const PATIENCE_MS = 10_000;
const CONTROLS = "a, button, summary, [tabindex], input:not([type=hidden]), select, textarea";
const stale = document.getElementById("stale");
const paused = document.getElementById("paused");
const regions = [...document.querySelectorAll("[data-live]")];
const shown = new Map(regions.map((region) => [region, region.innerHTML]));
const waiting = new Map();
let stamp = document.body.dataset.stamp;

// A person who has opened a form acts on what they saw, so that must not change under them.
function inUse(region) {
  const selection = getSelection();
  const selected = !selection.isCollapsed && region.contains(selection.anchorNode);
  return selected || region.querySelector("details[open]") !== null;
}

// By what each is for and never by its place, or text could move to another sample's form.
function controlsOf(root) {
  const controls = new Map();
  for (const control of root.querySelectorAll(CONTROLS)) {
    const form = control.form ?? control.closest("details")?.querySelector("form");
    const name = control.name || control.getAttribute("href") || control.textContent.trim();
    const choice = control.matches("[type=checkbox], [type=radio]") && control.value;
    let key = control.id || [control.tagName, form?.getAttribute("action"), name, choice].join();
    while (controls.has(key)) key += "+";
    controls.set(key, control);
  }
  return controls;
}

function isEdited(control) {
  if (control.options) return [...control.options].some((o) => o.selected !== o.defaultSelected);
  if (!("defaultValue" in control)) return false;
  return control.value !== control.defaultValue || control.checked !== control.defaultChecked;
}

function update(region, fresh) {
  const focused = document.activeElement;
  const scrolled = [...region.querySelectorAll(".scroll")].map((box) => box.scrollLeft);
  const before = controlsOf(region);
  shown.set(region, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll(".scroll").forEach((box, i) => (box.scrollLeft = scrolled[i] ?? 0));
  for (const [key, control] of controlsOf(region)) {
    const old = before.get(key);
    const keep = old && isEdited(old);
    if (keep) control.replaceWith(old);
    if (old === focused) (keep ? old : control).focus({ preventScroll: true });
  }
  region.dispatchEvent(new Event("redrawn", { bubbles: true }));
}

function showNews() {
  for (const [region, fresh] of waiting) {
    if (inUse(region)) continue;
    waiting.delete(region);
    update(region, fresh);
  }
  paused.hidden = waiting.size === 0;
}

function takeNews(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    if (fresh.innerHTML === shown.get(region)) waiting.delete(region);
    else waiting.set(region, fresh);
  }
  stamp = page.body.dataset.stamp;
}

// Whoever may no longer see the page does not go on seeing it.
function showRefusal(why) {
  const notice = Object.assign(document.createElement("p"), { className: "notice", role: "alert" });
  notice.textContent = why;
  document.getElementById("main").replaceChildren(notice);
}

let heard = new Date();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  if (document.hidden) continue;
  try {
    const response = await fetch(location.href, {
      headers: { "If-None-Match": stamp },
      redirect: "manual",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if ([401, 403, 404].includes(response.status) || response.type === "opaqueredirect") {
      showRefusal(await whyRefused(response));
      break;
    }
    if (response.ok) takeNews(await response.text());
    else if (response.status !== 304) throw new Error(response.statusText);
    showNews();
    heard = new Date();
    stale.hidden = true;
  } catch {
    stale.querySelector("time").textContent = heard.toLocaleTimeString([], { timeZoneName: "short" });
    stale.hidden = false;
  }
}
