site_name: gpenv
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
extra_css: [manual.css]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: null
            heading_level: 3
            inherited_members: true
            members: false
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - Tutorials:
      - pid.md
      - motor.md
      - reinforcement.md
  - Guides:
      - plants.md
      - agents.md
      - optimizing.md
      - guards.md
      - studies.md
      - campaigns.md
      - bench.md
      - readings.md
      - tables.md
      - transient.md
      - shield.md
      - wrapping.md
      - fitting.md
      - models.md
      - identification.md
      - state-space.md
      - narx.md
      - discovery.md
      - control.md
      - export.md
      - plugins.md
      - examples.md
  - Evidence:
      - safety.md
      - optima.md
      - benches.md
      - choosing.md
      - performance.md
      - steering.md
      - experiments.md
  - Reference:
      - sparse.md
      - approximations.md
      - command-line.md
      - api.md
      - files.md
      - limits.md
      - sources.md
      - contributing.md
