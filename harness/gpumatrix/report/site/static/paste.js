// The box for an error. A paste may hold secrets, so it never goes into the URL.
"use strict";
{
  const box = document.querySelector("#paste");
  const status = document.querySelector("#paste-status");
  const holder = document.querySelector("#matches");
  const hint = [...status.childNodes];
  const LIMIT = DATA.matching.patterns.PASTE_LIMIT;
  const ERROR_SHOWN = 300;

  const cardOf = (name) => document.getElementById(`case-${name}`).content.firstElementChild.cloneNode(true);

  function matchCard({ name, message }, _, matches) {
    const card = cardOf(name);
    const causes = matches.filter((other) => other.message === message).map((other) => other.name);
    card.querySelector("h3").after(element("pre", { class: "error" }, message.length > ERROR_SHOWN ? `${message.slice(0, ERROR_SHOWN)}…` : message));
    if (causes.length > 1 && causes[0] === name) {
      card.firstElementChild.append(
        element("p", {}, element("strong", {}, `This error has ${causes.length} known causes. `), "To see which reproduces in your environment:"),
        command(`gpumatrix check --run${causes.map((one) => ` --case ${one}`).join("")}`),
      );
    }
    return card;
  }

  function noMatchCard(needsTraceback) {
    const links = needsTraceback.map((name) => element("li", {}, cardOf(name).querySelector("a")));
    return element(
      "div",
      { class: "card match" },
      links.length && element("p", {}, "Much code raises these words. With the whole traceback they may turn out to be one of:"),
      links.length && element("ul", {}, ...links),
      element("p", {}, "To find the release that brought the error, name the package that you suspect:"),
      command("gpumatrix bisect your_script.py --over transformers"),
    );
  }

  function answer() {
    const say = (words, cards = []) => (status.replaceChildren(...words), holder.replaceChildren(...cards));
    if (!box.value.trim()) return say(hint);
    if (new Blob([box.value]).size > LIMIT) return say([`That is over ${LIMIT / 2 ** 20} MiB; paste the end of the log.`]);
    const { matches, needsTraceback } = matchPaste(box.value);
    if (!matches.length) return say([element("strong", {}, "No known cause matches.")], [noMatchCard(needsTraceback)]);
    say([element("strong", {}, `${counted(matches.length, "known cause")}, below. `), ...hint], matches.map(matchCard));
  }

  box.addEventListener("input", answer);
  answer(); // a browser restores the box on going back
}
