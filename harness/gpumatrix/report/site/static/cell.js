// #cell=PLACE.TEST opens a cell over any page; a PLACE alone stands for all of its cells.
"use strict";
{
  const dialog = document.querySelector("dialog");
  const ORDER = ["fail", "pass", "none"];

  const load = (name) =>
    DATA[name] ??
    new Promise((resolve) => {
      const script = element("script", { src: `${ROOT}data/${name}.js` });
      script.onload = script.onerror = () => resolve(DATA[name] ?? {});
      document.head.append(script);
    });

  async function find(id) {
    if (!/^[0-9a-f]+(\.[0-9a-f]+)?$/.test(id)) return [];
    const [name, test] = id.split(".");
    const place = (await load(`cells/${name.slice(0, 2)}`))[name];
    const own = Object.entries(place?.cells ?? {}).filter(([key]) => !test || key === test);
    return own.map(([key, cell]) => ({ ...place, ...cell, id: `${name}.${key}` }));
  }

  const versions = (named) => Object.entries(named).map((pair) => pair.join(" ")).join(", ");

  function body(cell) {
    const facts = {
      Case: element("a", { href: ROOT + cell.page }, cell.target),
      Verdict: [cell.verdict, cell.category].filter(Boolean).join(", "),
      Versions: versions(cell.combination),
      Build: [cell.python && `Python ${cell.python}`, cell.cuda && `CUDA ${cell.cuda}`].filter(Boolean).join(", "),
      Hardware: [deviceName(cell.device), cell.driver && `driver ${cell.driver}`, cell.platform].filter(Boolean).join(", "),
      "Stand-in": cell.stand_ins?.join("; "),
      Note: cell.note,
      Date: `${cell.date}, with unpinned packages as of ${cell.as_of}`,
      Link: element("a", { href: `#cell=${cell.id}` }, "This cell alone"),
    };
    const rows = Object.entries(facts).filter(([, value]) => value);
    const packages = Object.entries(cell.packages).map(([name, version]) =>
      element("li", {}, `${name}==${version}`, cell.origins[name] && element("span", { class: "soft" }, ` (${cell.origins[name]})`)),
    );
    return [
      cell.error && element("pre", { class: cell.state === "fail" && "error" }, cell.error),
      element("dl", { class: "facts" }, ...rows.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
      element("h3", {}, "Run it again"),
      command(cell.command),
      cell.traceback && element("h3", {}, "Traceback"),
      cell.traceback && element("pre", { class: "long", tabindex: "0" }, cell.traceback),
      element("details", {}, element("summary", {}, counted(packages.length, "package")), element("ul", { class: "packages mono" }, ...packages)),
    ];
  }

  function entry(cell, cells) {
    const name = [cell.target, cell.test].filter(Boolean).join("::") + (cell.workaround ? " (workaround)" : "");
    const differing = Object.entries(cell.combination).filter(([key, value]) => cells.some((other) => other.combination[key] !== value));
    const summary = element(
      "summary",
      {},
      mark({ state: cell.state, device: cell.device, standIn: cell.stand_ins, label: cell.verdict }),
      " ",
      element("code", {}, name),
      element("span", { class: "soft small" }, ` ${versions(Object.fromEntries(differing))}`),
      cell.error && element("span", { class: "gist soft small" }, cell.error),
    );
    return element("details", { class: "cell", open: cells.length === 1 && "open" }, summary, ...body(cell));
  }

  async function show() {
    const wanted = view().get("cell");
    if (!wanted) return dialog.close();
    const cells = (await Promise.all(wanted.split(",").map(find))).flat();
    if (view().get("cell") !== wanted) return;
    cells.sort((one, other) => ORDER.indexOf(one.state) - ORDER.indexOf(other.state));
    const missing = element("p", { class: "empty" }, "These results have no such cell.");
    dialog.querySelector("h2").textContent = counted(cells.length, "cell");
    dialog.querySelector("div").replaceChildren(...(cells.length ? cells.map((cell) => entry(cell, cells)) : [missing]));
    if (!dialog.open) dialog.showModal();
  }

  // A link to a cell keeps the view behind it.
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#cell="]');
    if (event.target === dialog) dialog.close();
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go({ cell: link.getAttribute("href").slice("#cell=".length) });
  });
  dialog.addEventListener("close", () => view().has("cell") && !dialog.open && go({ cell: "" }));
  addEventListener("hashchange", show);
  show();
}
