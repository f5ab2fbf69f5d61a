// Sends each action's form to the JSON API. A refusal or a question appears beside the form, and
// what was done appears at the top of the page that follows.

import { whyRefused } from "./refusals.js";

const done = document.getElementById("done");
done.textContent = sessionStorage.getItem("done");
done.hidden = !done.textContent;
sessionStorage.removeItem("done");

// A field named "models.abc" becomes the entry "abc" of "models".
function fieldsOf(form) {
  const fields = {};
  for (const [path, value] of new FormData(form)) {
    const [name, key] = path.split(".");
    fields[name] = key ? { ...fields[name], [key]: value } : value;
  }
  return fields;
}

// A yes is to the question that was asked, so any change to the form takes it back.
document.addEventListener("input", ({ target: { form } }) => {
  if (!form?.dataset.asked) return;
  form.querySelector("button").textContent = form.dataset.asked;
  form.querySelector("[role=alert]").textContent = "";
  delete form.dataset.asked;
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const [button, problem] = [form.querySelector("button"), form.querySelector("[role=alert]")];
  const fields = { ...fieldsOf(form), confirmed: !!form.dataset.asked };
  button.disabled = true;
  try {
    const response = await fetch(form.action, {
      method: "POST",
      headers: { "Content-Type": "application/json", Prefer: "return=representation" },
      body: JSON.stringify(fields),
      redirect: "manual",
    });
    const ours = response.headers.get("content-type")?.includes("json");
    const { detail, question } = ours ? await response.json() : { detail: await whyRefused(response) };
    if (ours && response.ok) {
      sessionStorage.setItem("done", detail);
      return form.dataset.then ? location.assign(form.dataset.then) : location.reload();
    }
    problem.textContent = detail;
    if (question) {
      // So that a second press of Enter, or a double click, is no answer.
      await new Promise((resolve) => setTimeout(resolve, 500));
      form.dataset.asked = button.textContent;
      button.textContent = "Yes, do it";
    }
  } catch {
    problem.textContent = "No answer came. Reload the page to see whether it was done.";
  }
  button.disabled = false;
});
