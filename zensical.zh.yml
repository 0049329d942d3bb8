# A build has one language and one menu. The site takes lessons/zh/ from this second one.
INHERIT: zensical.yml
site_description: 一门小课程，讲智能体的系统提示词是怎么来的
site_dir: build/zh
extra: { homepage: lessons/zh/ }
nav:
  - lessons/zh/playground.md
  - 从这里开始: lessons/zh/index.md
  - lessons/zh/s01_agent_loop.md
  - lessons/zh/s02_tools.md
  - lessons/zh/s03_system_prompt.md
  - lessons/zh/ignored_rule.md
  - s04 及后续课程（英文）: lessons/s04_builders.md

theme:
  language: zh
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: lucide/sun, name: 切换到深色模式 }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: lucide/moon, name: 切换到浅色模式 }

markdown_extensions:
  toc: { permalink_title: 本节的链接 }
