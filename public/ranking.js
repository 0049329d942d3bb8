// Which pages answer a question. MiniSearch ranks by any of its words, with the rarer worth more.
import MiniSearch from "../search/minisearch.js";
import { stemmer } from "../search/stemmer.js";
import { stopwords as english } from "../search/stopwords.js";
import { stopwords as chinese } from "../search/stopwords.zh.js";

const STOP_WORDS = new Set(["a", ...english, ...chinese]);
const HAN = /\p{Script=Han}/u;
const segmenter = new Intl.Segmenter("zh", { granularity: "word" });

// Chinese has no spaces, so the browser finds its words. A name is split into its parts.
function tokenize(text) {
  const parted = text.replace(/’/g, "'").replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_.]/g, " ");
  return [...segmenter.segment(parted)].filter((each) => each.isWordLike).map((each) => each.segment);
}

function processTerm(word) {
  const lower = word.toLowerCase();
  return STOP_WORDS.has(lower) ? null : stemmer(lower.replace(/'s$/, ""));
}

function excerpt(text, terms) {
  const matches = (sentence) => terms.filter((term) => sentence.toLowerCase().includes(term)).length;
  const [best] = text.split(/(?<=[.?] |[。？])/).sort((one, other) => matches(other) - matches(one));
  return best.length > 180 ? `${best.slice(0, 180)}…` : best;
}

export function makeSearch({ sections, names }, language) {
  const index = new MiniSearch({
    fields: ["heading", "called", "text"], // `called` is the text of the links that lead here.
    tokenize,
    processTerm,
    searchOptions: {
      boost: { heading: 2, called: 2 },
      prefix: (_, number, terms) => number === terms.length - 1, // The last word may be half typed.
      fuzzy: (term) => term.length > 5 && 1, // A long word may have one typo.
    },
  });
  index.addAll(sections.map((each, id) => ({ ...each, id })).filter(({ page }) => page !== "source/"));

  // A name from the code leads to the lesson that first has it, and then to its reference.
  function homesOf(query) {
    const typed = query.replace(/^@?kit\.|\(\)$/g, "").replace(/^(?=\w+-\w)/, "--");
    const name = typed.replace(/^\w+(?=\.md$)/i, (stem) => stem.toUpperCase());
    return Object.hasOwn(names, name) ? names[name].map((id) => ({ id, terms: [] })) : [];
  }

  return (typed) => {
    const query = typed.trim();
    const found = [...homesOf(query), ...index.search(query)];
    const readsChinese = language === "zh" || HAN.test(query);
    const pages = new Map();
    for (const { id, terms } of found) {
      const section = sections[id];
      const isChinese = section.page.includes("/zh/");
      const key = section.page.replace("/zh/", "/"); // A page and its translation are one result.
      if (isChinese ? readsChinese && !pages.get(key)?.isChinese : !pages.has(key)) {
        pages.set(key, { ...section, isChinese, excerpt: excerpt(section.text, terms) });
      }
    }
    return [...pages.values()].slice(0, 8);
  };
}
