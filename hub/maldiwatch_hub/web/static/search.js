// What is typed or scanned outside any field goes into Search, so that a scan needs no click.

const SCAN_MS = 500;
const FIELDS = "input:not([type=checkbox], [type=radio]), textarea, select";
const box = document.querySelector("[role=search] input");
// The spectrum takes some keys for itself, and a scanned id may start with those.
let [taken, takenAt] = ["", 0];

document.addEventListener("keydown", (event) => {
  const shortcut = event.ctrlKey || event.metaKey || event.altKey;
  if (shortcut || !/^\S$/u.test(event.key) || event.target.matches(FIELDS)) return;
  if (event.timeStamp - takenAt > SCAN_MS) taken = "";
  if (event.defaultPrevented) {
    [taken, takenAt] = [taken + event.key, event.timeStamp];
    return;
  }
  box.focus();
  box.value = taken;
});
