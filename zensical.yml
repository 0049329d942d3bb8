# Build with `python publish/build_site.py`, which fills docs_dir first.
site_name: promptsteps
site_description: A short course on how an agent's system prompt is made
docs_dir: build/pages
extra_css: [public/site.css]
extra_javascript: [public/site.js]
nav:
  - Home: index.md
  - lessons/playground.md
  - The core:
      - Start here: lessons/index.md
      - lessons/s01_agent_loop.md
      - lessons/s02_tools.md
      - lessons/s03_system_prompt.md
  - lessons/ignored_rule.md
  - lessons/build_your_own.md
  - lessons/full_size_prompt.md
  - lessons/teach_a_team.md
  - Prompts in depth:
      - lessons/s04_builders.md
      - lessons/s05_cache.md
      - lessons/s06_middleware.md
      - lessons/s07_workspace.md
      - lessons/s08_skills.md
      - lessons/s09_templates.md
      - lessons/s10_budget.md
      - lessons/s11_subagents.md
      - lessons/s13_evals.md
  - "Appendix: production":
      - lessons/s12_guards.md
      - lessons/s14_tracing.md
      - lessons/s15_service.md
  - Reference:
      - docs/command-line.md
      - docs/models.md
      - docs/instruction-files.md
      - docs/templates.md
      - docs/api.md
      - docs/recipes.md
      - docs/operating.md
      - docs/figures.md
      - CHANGELOG.md
      - source/index.md
      - docs/contributing.md
  - 简体中文: lessons/zh/index.md

plugins:
  search: { enabled: false } # publish/search.py adds one that takes whole questions.

theme:
  font: false # The theme's own fonts come from another host.
  # With the contents in the menu, a line of 100 characters fits a window of 1280 px.
  features: [content.code.copy, navigation.footer, navigation.sections, toc.integrate]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: lucide/sun, name: Switch to dark mode }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: lucide/moon, name: Switch to light mode }

markdown_extensions:
  attr_list: {}
  md_in_html: {}
  toc: { permalink: true }
  pymdownx.highlight: { pygments_lang_class: true }
  pymdownx.superfences: {}
