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

const EXCERPT_CHARS = 180;

// Pick the sentence of `text` that best shows why a result matched. In a tie, the first one wins.
function excerpt(text, query, terms) {
  // A term is a word's stem, and the stem of "memory" is "memori".
  const wanted = [query.toLowerCase(), ...terms.map((term) => term.replace(/i$/, ""))];
  const matches = (sentence) => wanted.filter((each) => sentence.toLowerCase().includes(each));
  const sentences = text.split(/\n|(?<=[.?] |[。？])/).filter(Boolean);
  const [best = ""] = sentences.sort((one, other) => matches(other).length - matches(one).length);
  // If the sentence is too long to show, start just before the match.
  const place = best.toLowerCase().indexOf(matches(best)[0] ?? "");
  const start = place > EXCERPT_CHARS - 40 ? place - 40 : 0;
  const end = start + EXCERPT_CHARS;
  return (start ? "…" : "") + best.slice(start, end) + (end < best.length ? "…" : "");
}

export function makeSearch({ sections, names }, language) {
  const index = new MiniSearch({
    fields: ["heading", "asked", "text"], // `asked` is the section's list in search_words.toml.
    tokenize,
    processTerm,
    searchOptions: {
      boost: { heading: 2, asked: 4 },
      prefix: (_, number, terms) => number === terms.length - 1, // The last word may be half typed.
      fuzzy: (term) => term.length > 5 && 1, // A long word may have one typo.
    },
  });
  const numbered = sections.map((each, id) => ({ ...each, id }));
  // A file's page and an option's row are found only by their names.
  index.addAll(numbered.filter(({ page, anchor }) => !page.startsWith("source/") && !anchor.startsWith("#-")));
  const classNames = Object.keys(names).filter((name) => /[a-z][A-Z]/.test(name));
  const spelling = new Map(classNames.map((name) => [name.toLowerCase(), name]));

  // Some queries name their result outright: a listed phrase, or a name from the code.
  function homesOf(query) {
    const typed = query.replace(/^@?kit\.|\(\)$/g, "").replace(/^(?=\w+-\w)/, "--");
    const name = typed.replace(/^\w+(?=\.md$)/i, (stem) => stem.toUpperCase());
    const plain = (text) => text.toLowerCase().replace(/\s/g, "");
    return [
      ...numbered.filter(({ asked }) => asked.some((each) => plain(each) === plain(query))),
      ...(Object.hasOwn(names, name) ? names[name].map((id) => numbered[id]) : []),
    ];
  }

  return (typed) => {
    const query = typed.trim().replace(/\w+/g, (word) => spelling.get(word.toLowerCase()) ?? word);
    const readsChinese = language === "zh" || HAN.test(query);
    const pages = new Map();
    for (const { id, terms = [] } of [...homesOf(query), ...index.search(query)]) {
      const section = sections[id];
      const isChinese = section.page.includes("/zh/");
      const key = section.page.replace("/zh/", "/"); // A page and its translation are one result.
      if (isChinese ? readsChinese && !pages.get(key)?.isChinese : !pages.has(key)) {
        pages.set(key, { ...section, isChinese, terms });
      }
    }
    const best = [...pages.values()].slice(0, 8);
    return best.map((found) => ({ ...found, excerpt: excerpt(found.text, query, found.terms) }));
  };
}
