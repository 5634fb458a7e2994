// Search, filters and navigation. Without this script, a page shows everything that it holds.
"use strict";

function matches(item, wanted) {
  if (wanted.area && item.dataset.area !== wanted.area) return false;
  if (wanted.device || wanted.state) {
    const all = item.dataset.states.split(",");
    const states = wanted.device ? [all[wanted.device]] : all;
    if (!states.some((state) => state && (!wanted.state || state === wanted.state))) return false;
  }
  const words = wanted.text.toLowerCase().split(/\s+/).filter(Boolean);
  return words.every((word) => item.textContent.toLowerCase().includes(word));
}

function makeSearchable(list) {
  const form = list.querySelector("form");
  const more = list.querySelector(".more");
  const items = [...list.querySelectorAll("[data-item]")];
  let limit = Number(list.dataset.list);

  function update() {
    const wanted = Object.fromEntries(new FormData(form));
    const found = items.filter((item) => matches(item, wanted));
    const leading = found.filter((item) => "leading" in item.dataset);
    const shown = new Set([...new Set([...leading, ...found])].slice(0, limit));
    for (const item of items) item.hidden = !shown.has(item);
    form.querySelector("output").value = `${found.length} of ${items.length}`;
    more.textContent = `Show all ${found.length}`;
    more.hidden = found.length <= limit;
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", () => {
    const hidden = items.filter((item) => item.hidden);
    limit = Infinity;
    update();
    moveFocusTo(hidden.find((item) => !item.hidden));
  });
  form.hidden = false;
  update();
}

function moveFocusTo(item) {
  const summary = item.querySelector("summary");
  if (!summary) item.tabIndex = -1;
  (summary ?? item).focus();
}

function filterChecksBy(link) {
  const form = document.querySelector("#checks form");
  form.reset();
  form.elements.device.value = link.dataset.device;
  form.elements.area.value = link.dataset.area;
  form.dispatchEvent(new Event("input"));
}

function nameDeviceOfMark({ target }) {
  if (!target.matches(".marks .mark")) return;
  const column = [...target.parentElement.children].indexOf(target);
  target.title = document.querySelector("#checks form").elements.device.options[column + 1].text;
}

function buildNavigation(nav) {
  document.querySelectorAll("main > section").forEach((section, index) => {
    section.id ||= `section-${index + 1}`;
    const link = document.createElement("a");
    link.href = `#${section.id}`;
    link.textContent = section.querySelector("h2").textContent;
    link.addEventListener("click", () => section.querySelector(".fold")?.setAttribute("open", ""));
    nav.lastElementChild.before(link);
  });
  nav.hidden = false;
}

function switchTheme() {
  const style = document.documentElement.style;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || preferred) === "dark" ? "light" : "dark";
}

function focusSearchOnSlash(event) {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  const search = document.querySelector("#checks input") ?? document.querySelector("input");
  if (search) {
    event.preventDefault();
    search.focus();
  }
}

document.querySelectorAll("[data-list]:has(form)").forEach(makeSearchable);
for (const link of document.querySelectorAll(".matrix a")) {
  link.addEventListener("click", () => filterChecksBy(link));
}
buildNavigation(document.querySelector("nav"));
document.querySelector("#theme").addEventListener("click", switchTheme);
document.addEventListener("mouseover", nameDeviceOfMark);
document.addEventListener("keydown", focusSearchOnSlash);
