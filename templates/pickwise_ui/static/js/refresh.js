const LIVE_MS = 2000;
let latest = 0;

/** Fetches this page again, and swaps in each part that is marked data-refresh. */
export async function refresh() {
  const turn = ++latest;
  const response = await fetch(location.href).catch(() => null);
  if (!response?.ok || response.redirected) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (turn !== latest) return;
  for (const part of document.querySelectorAll("[data-refresh]")) {
    morph(part, fresh.getElementById(part.id) ?? part.cloneNode());
  }
  document.dispatchEvent(new Event("refreshed"));
}

/** Changes only what differs, so that the focus, scrolling and a click under way all survive. */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE || old.nodeName === "SELECT") {
    return old.replaceWith(fresh);
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (olds[index] ? morph(olds[index], child) : old.append(child)));
  olds.slice(freshes.length).forEach((child) => child.remove());
}

export function keepLive() {
  setTimeout(async () => {
    if (!document.hidden) await refresh().catch(() => {});
    keepLive();
  }, LIVE_MS);
}
