// What every page shares: the view in the URL, and elements. Text is only ever set as text.
"use strict";

const ROOT = document.documentElement.dataset.root;

const view = () => new URLSearchParams(location.hash.slice(1));

function viewWith(changes) {
  const next = view();
  for (const [name, value] of Object.entries(changes)) value ? next.set(name, value) : next.delete(name);
  return `#${next}`;
}

function go(changes) {
  // Setting an empty hash would scroll to the top.
  history.pushState(null, "", viewWith(changes));
  dispatchEvent(new Event("hashchange"));
}

// Opening a cell draws nothing again, so the focus can return to where it was.
function onView(draw) {
  let drawn;
  const update = () => {
    if (drawn === viewWith({ cell: "" })) return;
    drawn = viewWith({ cell: "" });
    draw(view());
  };
  addEventListener("hashchange", update);
  update();
}

function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value || value === "") made.setAttribute(name, value);
  made.append(...children.filter(Boolean));
  return made;
}

const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const deviceName = (device) => (device === "cpu" ? "CPU" : device);
const valueName = (value) => ({ "-": "none", cpu: "CPU" })[value] ?? value;

function mark({ state, device, standIn, label, href }) {
  const [sign, meaning] = DATA.states[state];
  const ran = state !== "none";
  const title = ran ? `${meaning} on ${deviceName(device)}${standIn ? ", with a stand-in" : ""}` : meaning;
  const classes = ["mark", state, ran && device !== "cpu" && "gpu", ran && standIn && "stand-in"];
  const text = [sign, label].filter(Boolean).join(" ") + (ran && standIn ? "*" : "");
  const attributes = { class: classes.filter(Boolean).join(" "), title, "aria-label": `${label ?? ""} ${title}`.trim() };
  return element(href ? "a" : "span", { ...attributes, href, role: !href && "img" }, text);
}

// A menu that is one parameter of the view. `usual` is what holds where the URL says nothing.
function menu(name, values, { label = name, any = "any", usual = "" } = {}) {
  const select = element("select", { name }, any && element("option", { value: "" }, any));
  select.append(...values.map((value) => element("option", { value }, valueName(value))));
  select.addEventListener("change", () => go({ [name]: select.value, limit: "" }));
  onView((shown) => {
    const value = shown.get(name) || usual;
    // A link may name what these results lack; the menu must not claim that something else is shown.
    if (![...select.options].some((one) => one.value === value)) select.append(element("option", { value }, value));
    select.value = value;
    select.classList.toggle("set", Boolean(any && value));
  });
  return element("label", {}, label, select);
}

function moreButton(shown, total) {
  if (shown >= total) return null;
  const button = element("button", { class: "more" }, `Show more (${counted(total - shown, "row")} left)`);
  button.addEventListener("click", () => {
    const holder = button.closest("[id]");
    go({ limit: shown * 5 });
    holder.querySelectorAll("tbody tr")[shown].querySelector("a")?.focus();
  });
  return button;
}

const command = (text) =>
  element("div", { class: "command" }, element("pre", {}, text), element("button", { type: "button" }, "Copy"));

document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  getSelection().selectAllChildren(target.previousElementSibling); // all there is without a clipboard, as over http
  await navigator.clipboard.writeText(target.previousElementSibling.textContent);
  target.textContent = "Copied";
  setTimeout(() => (target.textContent = "Copy"), 1500);
});
