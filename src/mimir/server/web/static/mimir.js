// Conveniences only: every page works without this file.
"use strict";

// A proxy may hide the address that people use. The browser knows it.
const guessed = document.body.dataset.guessedOrigin;
if (guessed && guessed !== location.origin) {
  for (const node of document.querySelectorAll("[data-origin]")) {
    node.textContent = node.textContent.replaceAll(guessed, location.origin);
  }
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const code = button.closest("figure").querySelector("code");
    getSelection().selectAllChildren(code);
    // The clipboard object exists only under HTTPS and on localhost.
    if (navigator.clipboard) await navigator.clipboard.writeText(code.textContent);
    else document.execCommand("copy");
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}

// Reloading must not mint a second key or replace a link.
const once = document.querySelector("[data-shown-once]");
if (once) history.replaceState(null, "", once.dataset.shownOnce);

// A double click must not mint two keys, use up a link, or make a save conflict with itself.
let sentAt = -Infinity;
addEventListener("pageshow", () => (sentAt = -Infinity));
document.addEventListener(
  "submit",
  (event) => {
    if (event.target.method !== "post") return;
    const question = event.target.dataset.confirm;
    if (performance.now() - sentAt < 3000 || (question && !confirm(question))) event.preventDefault();
    else sentAt = performance.now();
  },
  { capture: true },
);

// This tab keeps what is typed, with the version that it was typed on, until a save reaches its handler.
const editor = document.querySelector("[data-editor]");
const wasRefused = Boolean(editor && document.querySelector("[role=alert]"));
if (sessionStorage.sent && (wasRefused || document.querySelector(".notice.good ~ * article"))) {
  sessionStorage.removeItem(sessionStorage.sent);
}
sessionStorage.removeItem("sent");
document.querySelector("[action='/sign-out']")?.addEventListener("submit", () => sessionStorage.clear());
if (editor) {
  const subject = `draft ${editor.dataset.editor}`;
  const more = editor.querySelector("[data-add-cite]");
  const addCite = () => {
    const row = more.parentElement.previousElementSibling.cloneNode(true);
    for (const box of row.children) box.value = "";
    more.parentElement.before(row);
    return row;
  };
  const keep = () => {
    const typed = new URLSearchParams(new FormData(editor));
    typed.delete("form_token");
    sessionStorage.setItem(subject, typed);
  };
  const recover = (typed) => {
    while (editor.querySelectorAll(".cite").length < typed.getAll("file").length) addCite();
    for (const name of new Set(typed.keys())) {
      editor.querySelectorAll(`[name=${name}]`).forEach((box, at) => (box.value = typed.getAll(name)[at] ?? ""));
    }
    editor.elements.pinned.checked = typed.has("pinned");
    document.querySelector("[data-recovered]").hidden = false;
  };
  const draft = !wasRefused && sessionStorage.getItem(subject);
  if (draft) recover(new URLSearchParams(draft));
  let unsaved = wasRefused || Boolean(draft);
  let cancelled = false;

  more.hidden = false;
  more.addEventListener("click", () => addCite().firstElementChild.focus());
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  addEventListener("pagehide", () => (cancelled ? sessionStorage.removeItem(subject) : unsaved && keep()));
  addEventListener("click", (event) => (cancelled = event.target.matches("[data-cancel], [action='/sign-out'] *")));
  editor.addEventListener("input", () => ([unsaved, cancelled] = [true, false]));
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) editor.requestSubmit();
  });
  editor.addEventListener("submit", () => {
    unsaved = cancelled = false;
    keep();
    sessionStorage.sent = subject;
  });
}

for (const current of document.querySelectorAll("nav [aria-current]")) {
  const bar = current.closest("nav");
  bar.scrollLeft = current.offsetLeft - bar.offsetLeft - (bar.clientWidth - current.clientWidth) / 2;
}

// The autofocus attribute would put the caret before what the field already holds.
const first = document.querySelector("[data-focus]");
first?.focus();
first?.setSelectionRange(first.value.length, first.value.length);

function showSelection() {
  const all = document.querySelector("[data-select-all]");
  if (!all) return;
  const boxes = [...all.form.querySelectorAll("[name=selected]")];
  const count = boxes.filter((box) => box.checked).length;
  all.parentElement.hidden = false;
  all.checked = count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  all.form.querySelector("[data-selected]").textContent = count ? `${count} selected` : "Select all";
  for (const button of all.form.querySelectorAll("button")) button.disabled = !count;
}
showSelection();
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) {
    for (const box of target.form.querySelectorAll("[name=selected]")) box.checked = target.checked;
  }
  showSelection();
});

// A large folder's images and its .git would use up the limit on what may be sent.
const upload = document.querySelector("[data-most-bytes]");
upload?.addEventListener("change", ({ target }) => {
  const sizeOf = (files) => [...files].reduce((sum, file) => sum + file.size, 0);
  if (target.dataset.notes && (target.files.length > 1000 || sizeOf(target.files) > upload.dataset.mostBytes / 2)) {
    const notes = new DataTransfer();
    const names = new RegExp(target.dataset.notes, "i");
    for (const file of target.files) if (names.test(file.webkitRelativePath)) notes.items.add(file);
    target.files = notes.files;
  }
  const boxes = [...upload.querySelectorAll("[type=file]")];
  const bytes = sizeOf(boxes.flatMap((box) => [...box.files]));
  const problem = `These files hold ${(bytes / 2 ** 20).toFixed(1)} MiB, which is too much. Zip them, or send fewer.`;
  boxes[0].setCustomValidity(bytes > upload.dataset.mostBytes ? problem : "");
});

const search = document.querySelector("form[data-live] input[type=search]");
if (search) {
  const results = document.getElementById("results");
  const filled = () => [...new FormData(search.form)].filter(([, value]) => value);
  let timer, pending;
  const refresh = async () => {
    pending?.abort();
    pending = new AbortController();
    const address = `${search.form.action}?${new URLSearchParams(filled())}`;
    try {
      const reply = await fetch(address, { signal: pending.signal });
      const page = new DOMParser().parseFromString(await reply.text(), "text/html");
      const fresh = page.getElementById("results");
      const problem = page.querySelector("[role=alert]");
      if (!fresh) return problem ? (results.textContent = problem.textContent) : location.assign(address);
      results.replaceChildren(...fresh.childNodes);
      showSelection();
      history.replaceState(null, "", address);
    } catch (error) {
      if (error.name !== "AbortError") results.textContent = "The server cannot be reached. Press Enter to try again.";
    }
  };
  search.form.querySelector("[data-without-script]").hidden = true;
  search.form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(refresh, 120);
  });
  // The tree is not refreshed with the results, so its links take the filters when they are followed.
  document.querySelector("nav.tree").addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (!link) return;
    const address = new URL(link.href);
    for (const [name, value] of filled()) if (name !== "folder" && name !== "q") address.searchParams.set(name, value);
    link.href = address;
  });
  document.addEventListener("keydown", (event) => {
    if (event.target !== search && event.target.matches("select, input:not([type=checkbox])")) return;
    const stops = [search, ...results.querySelectorAll(".rows a")];
    const at = stops.indexOf(document.activeElement);
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = event.key === "/" && at !== 0 ? search : step && at >= 0 && stops[at + step];
    if (next && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      next.focus();
    }
  });
}
