// Fetches an isolate's similar isolates once its page is up, since a search may take a moment.

const [AGAIN_MS, NEWS_MS] = [10_000, 1500];
let section = document.getElementById("similar");
let address = section.querySelector("a").href;
let latest = 0;

async function load(focused) {
  const mine = ++latest;
  let fresh;
  try {
    const page = new DOMParser().parseFromString(await (await fetch(address)).text(), "text/html");
    fresh = page.getElementById("similar");
  } catch {
    // It is tried again below, and live.js says when the server does not answer.
  }
  if (mine !== latest) return;
  if (fresh && (focused || !section.querySelector("details[open]"))) {
    section.replaceWith(fresh);
    section = fresh;
    document.getElementById(focused)?.focus({ preventScroll: true });
  }
  if (!fresh || "unready" in fresh.dataset) {
    setTimeout(() => mine === latest && load(), AGAIN_MS);
  }
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-draws]");
  if (!link) return;
  event.preventDefault();
  address = link.href;
  load(link.id);
});

// The isolate has news. The hub needs a moment to compare it again.
let waiting;
document.addEventListener("redrawn", () => {
  clearTimeout(waiting);
  waiting = setTimeout(load, NEWS_MS);
});

load();
