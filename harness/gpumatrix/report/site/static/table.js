// The compatibility table, filtered by the view.
"use strict";
{
  const { versions, columns, choices, devices, pages, rows } = DATA.table;
  const FIRST_ROWS = 12;
  const NAMES_SHOWN = 2;
  const OUTCOMES = {
    "a failure": (row) => row.entries.some(([state]) => state === "fail"),
    "no failure seen": (row) => !OUTCOMES["a failure"](row) && row.entries.some(([state]) => state !== "not run"),
  };
  const holder = document.querySelector("#table");
  const count = element("span", { class: "count", role: "status" });
  const used = versions.map((_, at) => rows.some((row) => !["-", ""].includes(row.versions[at])));

  function versionCell(value, at) {
    const isBlank = value === "-" || value === "";
    const isAside = isBlank || ["CUDA", "as of"].includes(versions[at]);
    const classes = [versions[at] === "others" ? "small" : "tight", isAside && "soft", isBlank && "blank"];
    const attributes = { class: classes.filter(Boolean).join(" "), "data-label": versions[at] !== "others" && versions[at] };
    return element(at ? "td" : "th", { ...attributes, scope: !at && "row" }, isBlank ? "" : value);
  }

  function entryCell(row, [word, failing, standIn], at) {
    const state = word === "not run" ? "none" : word;
    const href = `#cell=${row.places}`;
    const names = failing.slice(0, NAMES_SHOWN).map((name) => element("a", { href: pages[name], title: name }, name));
    if (failing.length > NAMES_SHOWN) names.push(element("a", { href }, `and ${failing.length - NAMES_SHOWN} more`));
    const shown = mark({ state, device: row.device, standIn, href: state !== "none" && href });
    const attributes = { class: `answer ${at ? "" : "divide"} ${state === "none" ? "blank" : ""}`, "data-label": columns[at] };
    return element("td", attributes, element("div", { class: "entry" }, shown, element("span", { class: "names" }, ...names)));
  }

  function line(row) {
    const isUnanswered = row.entries.every(([state]) => state === "not run");
    const why = element("a", { href: `#cell=${row.places}` }, row.remark ? "cannot be installed" : "not run");
    const answers = isUnanswered
      ? [element("td", { class: "divide", colspan: columns.length }, why)]
      : row.entries.map((entry, at) => entryCell(row, entry, at));
    return element("tr", {}, ...row.versions.map((value, at) => used[at] && versionCell(value, at)), ...answers);
  }

  function draw(shown) {
    const wanted = Object.keys(choices).filter((name) => shown.get(name));
    const fitting = rows.filter(
      (row) =>
        row.device === (shown.get("device") || devices[0]) &&
        wanted.every((name) => row.versions[versions.indexOf(name)] === shown.get(name)) &&
        (OUTCOMES[shown.get("outcome")]?.(row) ?? true),
    );
    const limit = Number(shown.get("limit")) || FIRST_ROWS;
    const head = [...versions.filter((_, at) => used[at]), ...columns].map((name) =>
      element("th", { scope: "col", class: name === columns[0] && "divide" }, name),
    );
    const table = element("table", {}, element("thead", {}, element("tr", {}, ...head)), element("tbody", {}, ...fitting.slice(0, limit).map(line)));
    const nothing = element("p", { class: "empty" }, "No such combination was measured, which says nothing for or against it.");
    count.textContent = counted(fitting.length, "combination");
    holder.querySelector(".scroll").replaceChildren(...[fitting.length ? table : nothing, moreButton(limit, fitting.length)].filter(Boolean));
  }

  holder.querySelector(".controls").append(
    menu("device", devices, { any: "", usual: devices[0] }),
    ...Object.entries(choices).filter(([, values]) => values.length > 1).map(([name, values]) => menu(name, values)),
    menu("outcome", Object.keys(OUTCOMES)),
    count,
  );
  onView(draw);
}
