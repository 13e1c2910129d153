site_name: gpenv
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false}
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_lang_class: true}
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
      - tutorials/explore.md
      - tutorials/run-a-bench.md
      - tutorials/connect-a-bench.md
      - tutorials/identify.md
      - tutorials/shield-a-policy.md
      - tutorials/control.md
      - tutorials/feed-forward.md
  - "How to: measure a machine":
      - plants.md
      - agents.md
      - optimizing.md
      - traces.md
      - campaigns.md
      - bench.md
      - driving.md
      - operating.md
      - sensors.md
      - transient.md
      - studies.md
  - "How to: learn and control":
      - fitting.md
      - models.md
      - choosing.md
      - identification.md
      - shield.md
      - mpc.md
      - control.md
      - export.md
      - plugins.md
      - examples.md
  - Explanations:
      - concepts.md
      - safety.md
      - guards.md
  - Measurements:
      - measured/method.md
      - measured/risks.md
      - measured/ablation.md
      - measured/optima.md
      - measured/sensors.md
      - measured/dynamics.md
      - measured/shielding.md
      - measured/control.md
      - measured/accuracy.md
      - measured/identifying.md
      - measured/performance.md
  - Reference:
      - command-line.md
      - api.md
      - envs.md
      - tables.md
      - drivers.md
      - files.md
      - limits.md
      - upgrading.md
      - sources.md
      - contributing.md
