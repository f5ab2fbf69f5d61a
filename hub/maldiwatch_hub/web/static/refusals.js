// Why the server, or the sign-on proxy before it, did not do what was asked.

export async function whyRefused(response) {
  if (response.status === 401 || response.type === "opaqueredirect") {
    return "You are no longer signed on. Reload the page to sign on again.";
  }
  const type = response.headers.get("content-type") ?? "";
  const text = await response.text();
  if (type.includes("json")) return JSON.parse(text).detail;
  if (type.includes("plain") && response.status === 403) return text;
  const ours = new DOMParser().parseFromString(text, "text/html").getElementById("refusal");
  return ours?.textContent ?? `The server answered with error ${response.status}.`;
}
