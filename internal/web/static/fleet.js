// Keeps the page current. Everything works without it, after a reload.
"use strict";

const every = 3000;
const pulse = document.getElementById("pulse");

// morph changes only what differs, so that focus, scrolling, a selection, an open
// <details> and a half-typed search all stay as they are.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName) return old.replaceWith(fresh);
  if (old.nodeName === "FORM" || old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else if (name !== "open") old.removeAttribute(name);
  }
  const olds = [...old.childNodes];
  const freshes = [...fresh.childNodes];
  freshes.forEach((node, i) => (olds[i] ? morph(olds[i], node) : old.append(node)));
  olds.slice(freshes.length).forEach((node) => node.remove());
}

function show(state, words) {
  pulse.className = state;
  if (pulse.textContent !== words) pulse.textContent = words;
}

async function refresh() {
  try {
    if (document.hidden) return;
    // Built from its parts, as fetch refuses an address that was typed with a password.
    const answer = await fetch(location.origin + location.pathname + location.search, { signal: AbortSignal.timeout(10000) });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    morph(document.getElementById("main"), page.getElementById("main"));
    show("live", "Live");
  } catch {
    show("lost", "Offline");
  } finally {
    setTimeout(refresh, every);
  }
}

show("live", "Live");
setTimeout(refresh, every);

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.closest("input, select")) return;
  event.preventDefault();
  const search = document.getElementById("search");
  if (search) search.focus();
  else location.assign("/issues#search");
});
