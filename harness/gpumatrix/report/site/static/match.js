// advise/paste.py and advise/match.py, for a paste whose versions are not read. Tests hold the two to the same answers.
"use strict";

const matchPaste = (() => {
  const { patterns: READ, cases } = DATA.matching;
  const oneLine = (text) => text.trim().split(/\s+/).join(" ");
  const after = (text, mark) => text.slice(text.lastIndexOf(mark) + 1);

  function contains(pattern, line) {
    let position = 0;
    return oneLine(pattern).split("*").every((piece) => {
      const at = line.indexOf(piece, position);
      position = at + piece.length;
      return at >= 0;
    });
  }

  function message(text, line, at) {
    const name = text.slice(line, at).split(/[^\w.]/).at(-1);
    const [first, ...more] = text.slice(at, at + READ.MESSAGE_READ).split("\n\n")[0].split("\n");
    const rest = more.join("\n");
    const following = rest.search(new RegExp(READ.LANDMARK, "m"));
    return `${name}${first}\n${following < 0 ? rest : rest.slice(0, Math.max(0, rest.lastIndexOf("\n", following)))}`.trimEnd();
  }

  function read(pasted) {
    const text = READ.CLEANING.reduce((so, [pattern, by]) => so.replace(new RegExp(pattern, "gm"), by), pasted);
    const found = new Map();
    const prose = [];
    let [frames, proseFrom, sourceFrom, previous] = [[], 0, 0, 0];
    for (const mark of text.matchAll(new RegExp(READ.LANDMARK, "gm"))) {
      const at = mark.index;
      const before = after(text.slice(Math.max(previous, at - READ.LINE_READ), at), "\n");
      const line = at - before.length;
      previous = at + mark[0].length;
      if (mark[1]) {
        if (!frames.length) sourceFrom = line;
        frames.push(`${before}.py:${after(mark[1], ".")}`.replaceAll("\\", "/"));
      } else if (mark[2]) {
        frames = [];
      } else if (!before.includes("except ")) {
        if (frames.length) {
          prose.push(text.slice(proseFrom, sourceFrom));
          proseFrom = line;
        }
        const key = [text.slice(at, at + READ.KEY_READ).split("\n")[0], ...frames].join("\n");
        if (!found.has(key)) found.set(key, { line, at, frames });
        frames = [];
      }
    }
    const [all, half] = [[...found.values()], READ.ERRORS_READ / 2];
    const errors = [...all.slice(0, half), ...all.slice(half).slice(-half)].map((one) => ({
      message: oneLine(message(text, one.line, one.at)),
      frames: [...new Set(one.frames)].slice(-READ.FRAMES_READ).map(oneLine),
    }));
    const listed = new RegExp(READ.WHOLE_LIST, "m").test(text) && text.toLowerCase().replaceAll("_", "-");
    const lacks = (name) => listed && !listed.includes(name);
    return { errors, prose: oneLine([...prose, text.slice(proseFrom)].join("\n")), lacks };
  }

  function isMentioned(pattern, prose) {
    const opening = oneLine(pattern).replace(/^\*+/, "").split("*")[0];
    for (let tries = 0, at = -1; tries < READ.MENTIONS_READ; tries += 1) {
      if ((at = prose.indexOf(opening, at + 1)) < 0) return false;
      if (contains(pattern, prose.slice(at, at + READ.MESSAGE_READ))) return true;
    }
    return false;
  }

  const fits = (signature, { message, frames }) =>
    contains(signature.message, message) && (!signature.frame || frames.some((frame) => contains(signature.frame, frame)));

  function hit({ name, signatures, packages }, { errors, prose, lacks }) {
    const lacksPackage = packages.some(lacks);
    for (const [error, found] of errors.entries()) {
      const place = signatures.findIndex((signature) => !(signature.frame && lacksPackage) && fits(signature, found));
      if (place < 0) continue;
      const passed = (one) => one !== "torch" && found.frames.some((frame) => `/${frame}`.includes(`/${one.replaceAll("-", "_")}/`));
      return { name, error, message: found.message, byFrame: Boolean(signatures[place].frame), libraries: packages.filter(passed).length, place };
    }
    const place = signatures.findIndex((signature) => !signature.frame && isMentioned(signature.message, prose));
    const message = signatures[place]?.message.replaceAll("*", "…");
    return place < 0 ? null : { name, error: errors.length, message, byFrame: false, libraries: 0, place };
  }

  const byRank = (one, other) =>
    one.error - other.error || other.byFrame - one.byFrame || other.libraries - one.libraries || one.place - other.place || (one.name < other.name ? -1 : 1);

  return (text) => {
    const paste = read(text);
    const hits = cases.map((one) => hit(one, paste)).filter(Boolean).sort(byRank);
    const bestOf = (one) => hits.find((other) => other.error === one.error);
    const isCoincidence = (one) => one.byFrame && bestOf(one).libraries > one.libraries;
    const bare = paste.errors.length
      ? paste.errors.filter((one) => !one.frames.length).map((one) => one.message)
      : [paste.prose.slice(0, READ.MESSAGE_READ)];
    const unsure = cases.filter((one) => one.signatures.some(({ message }) => bare.some((line) => contains(message, line))));
    return {
      matches: [...hits.filter((one) => one === bestOf(one)), ...hits.filter((one) => one !== bestOf(one) && !isCoincidence(one))],
      needsTraceback: hits.length ? [] : unsure.map((one) => one.name),
    };
  };
})();
