site_name: riskcurve
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - Overview: index.md
  - Tutorials: [table.md, theory.md, scaling.md, explorer.md, gallery.md]
  - Guides:
      - report.md
      - forecast.md
      - validation.md
      - measure.md
      - learners.md
      - estimators.md
      - modes.md
      - networks.md
      - large.md
  - Reference:
      - commands.md
      - files.md
      - results.md
      - plots.md
      - mathematics.md
      - benchmarks.md
      - internals.md
      - api.md
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
validation:
  anchors: warn
