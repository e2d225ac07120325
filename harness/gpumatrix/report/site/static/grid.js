// Any two axes, filtered by the others.
"use strict";
{
  const { axes, places, tests, place, test, standIn, states, pages } = DATA.grid;
  const FIRST_BOXES = 2000;
  const CELLS_LINKED = 60;
  const FILTERS_SHOWN = 4;
  const holder = document.querySelector("#grid");
  const count = element("span", { class: "count", role: "status" });
  const varying = Object.keys(axes).filter((name) => axes[name].values.length > 1);
  const usual = {
    rows: "case",
    columns: varying.find((name) => axes[name].per === "place" && name !== "device") ?? "device",
  };
  const sides = (shown) => ["rows", "columns"].map((side) => (Object.hasOwn(axes, shown.get(side)) ? shown.get(side) : usual[side]));

  function rankOf(name) {
    const { per, ranks } = axes[name];
    const through = { place, test }[per];
    return through ? (cell) => ranks[through[cell]] : (cell) => ranks[cell];
  }
  const valueOf = (name, cell) => axes[name].values[rankOf(name)(cell)];

  function chosenCells(shown, [down, across]) {
    const wanted = Object.fromEntries(Object.keys(axes).map((name) => [name, shown.get(name)]));
    // Devices never share a box.
    wanted.device = [down, across].includes("device") ? null : wanted.device || axes.device.values[0];
    let cells = Array.from(place.keys());
    for (const [name, value] of Object.entries(wanted).filter(([, value]) => value)) {
      const [rank, kept] = [rankOf(name), axes[name].values.indexOf(value)];
      cells = cells.filter((cell) => rank(cell) === kept);
    }
    return cells;
  }

  // Too many cells to list lead to a grid of their own.
  function link(cells, [down, across]) {
    const differs = (name) => cells.some((cell) => valueOf(name, cell) !== valueOf(name, cells[0]));
    const rows = cells.length > CELLS_LINKED && varying.find((name) => axes[name].per !== "cell" && differs(name));
    if (!rows) return `#cell=${cells.map((cell) => `${places[place[cell]]}.${tests[test[cell]]}`)}`;
    const columns = varying.find((name) => name !== rows && axes[name].per === "place" && differs(name)) ?? across;
    return viewWith({ [down]: valueOf(down, cells[0]), [across]: valueOf(across, cells[0]), rows, columns, limit: "", cell: "" });
  }

  function box(cells, shownSides) {
    if (!cells) return element("td", {}, mark({ state: "none" }));
    const tally = { pass: 0, fail: 0, none: 0 };
    for (const cell of cells) tally[states[valueOf("verdict", cell)]] += 1;
    const state = tally.fail ? "fail" : !tally.pass ? "none" : tally.none ? "partial" : "pass";
    const label = state === "none" ? "not run" : cells.length > 1 && `${tally[tally.fail ? "fail" : "pass"]}/${cells.length}`;
    const evidence = { device: valueOf("device", cells[0]), standIn: cells.some((cell) => standIn[test[cell]]) };
    return element("td", {}, mark({ state, ...evidence, label: label || undefined, href: link(cells, shownSides) }));
  }

  function heading(name, rank, scope) {
    const value = axes[name].values[rank];
    return element("th", { scope }, name === "case" ? element("a", { href: pages[value] }, value) : valueName(value));
  }

  function draw(shown) {
    const [down, across] = sides(shown);
    const cells = chosenCells(shown, [down, across]);
    const [rowOf, columnOf] = [rankOf(down), rankOf(across)];
    const boxes = [];
    for (const cell of cells) ((boxes[rowOf(cell)] ??= [])[columnOf(cell)] ??= []).push(cell);
    const rows = Object.keys(boxes);
    const columns = [...new Set(cells.map(columnOf))].sort((one, other) => one - other);
    const limit = Number(shown.get("limit")) || Math.ceil(FIRST_BOXES / columns.length);
    const head = element("tr", {}, element("th", { scope: "col" }, `${down} ↓  ${across} →`), ...columns.map((rank) => heading(across, rank, "col")));
    const lines = rows.slice(0, limit).map((row) =>
      element("tr", {}, heading(down, row, "row"), ...columns.map((column) => box(boxes[row][column], [down, across]))),
    );
    const table = element("table", {}, element("thead", {}, head), element("tbody", {}, ...lines));
    const nothing = element("p", { class: "empty" }, "Nothing was measured with these filters.");
    count.textContent = counted(cells.length, "cell");
    holder.querySelector("[name=device]").disabled = [down, across].includes("device");
    holder.querySelector(".scroll").replaceChildren(...[cells.length ? table : nothing, moreButton(limit, rows.length)].filter(Boolean));
  }

  const swap = element("button", {}, "Swap");
  swap.addEventListener("click", () => go({ rows: sides(view())[1], columns: sides(view())[0] }));
  const clear = element("button", {}, "Clear");
  clear.addEventListener("click", () => go(Object.fromEntries(Object.keys(axes).map((name) => [name, ""]))));
  const [top, more] = holder.querySelectorAll(".controls");
  const filters = varying.filter((name) => name !== "device");
  top.append(
    ...Object.keys(usual).map((side) => menu(side, [...new Set(["device", "case", ...varying])], { any: "", usual: usual[side] })),
    swap,
    menu("device", axes.device.values, { any: "", usual: axes.device.values[0] }),
    ...filters.slice(0, FILTERS_SHOWN).map((name) => menu(name, axes[name].values)),
    clear,
    count,
  );
  more.append(...filters.slice(FILTERS_SHOWN).map((name) => menu(name, axes[name].values)));
  more.parentElement.hidden = !more.children.length;
  onView(() => (more.parentElement.open ||= Boolean(more.querySelector(".set"))));
  onView(draw);
}
