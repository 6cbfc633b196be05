site_name: riskcurve
use_directory_urls: false
theme:
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - Overview: index.md
  - Tutorials: [labels.md, table.md, genomic.md, targets.md, scaling.md, theory.md, explorer.md, gallery.md]
  - How to:
      - report.md
      - forecast.md
      - measure.md
      - validation.md
      - estimators.md
      - runs.md
      - modes.md
      - networks.md
      - large.md
      - migrating.md
  - Methods:
      - findings.md
      - forecasting.md
      - splits.md
      - tuning.md
      - scaling-method.md
      - decomposition.md
      - mathematics.md
      - internals.md
  - Measurements: [benchmarks.md, accuracy.md]
  - Reference:
      - commands.md
      - files.md
      - encoding.md
      - learners.md
      - features.md
      - metrics.md
      - problems.md
      - estimator-reference.md
      - results.md
      - plots.md
      - limits.md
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
