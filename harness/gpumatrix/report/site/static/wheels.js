// Every answer is in the page; this shows the one for the torch, CUDA and Python of the view.
"use strict";
{
  const holder = document.querySelector("#lookup");
  const answers = [...holder.querySelectorAll("[data-torch]")];

  function choose(name, values, usual, shown) {
    const select = holder.querySelector(`[name=${name}]`);
    const value = shown.get(name) || usual;
    const options = values.includes(value) ? values : [...values, value];
    select.replaceChildren(...options.map((one) => element("option", { value: one }, one)));
    select.value = value;
    return value;
  }

  onView((shown) => {
    const torch = choose("torch", answers.map((one) => one.dataset.torch), holder.dataset.usual, shown);
    const answer = answers.find((one) => one.dataset.torch === torch);
    const [cudas, pythons] = ["cudas", "pythons"].map((name) => answer?.dataset[name].split(" ") ?? []);
    const chosen = {
      cuda: choose("cuda", cudas, answer?.dataset.usualCuda ?? "", shown),
      python: choose("python", pythons, pythons.includes("3.12") ? "3.12" : (pythons.at(-1) ?? ""), shown),
    };
    const exists = cudas.includes(chosen.cuda) && pythons.includes(chosen.python);
    for (const one of answers) one.hidden = one !== answer || !exists;
    for (const part of answer?.querySelectorAll("[data-cuda], [data-python]") ?? []) {
      part.hidden = Object.entries(chosen).some(([name, value]) => !(part.dataset[name]?.split(" ").includes(value) ?? true));
    }
    const missing = holder.querySelector(".notice");
    missing.hidden = exists;
    missing.textContent = answer
      ? `torch ${torch} is listed for CUDA ${cudas.join(", ")} and Python ${pythons.join(", ")} only.`
      : `torch ${torch} is not listed here.`;
  });

  // Another torch starts from its own usual CUDA.
  holder.addEventListener("change", ({ target }) => go({ ...(target.name === "torch" && { cuda: "" }), [target.name]: target.value }));
  document.querySelector("#releases").addEventListener("click", ({ target }) => target.matches("th a") && scrollTo(0, 0));
}
