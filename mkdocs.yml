site_name: gpdenoise
site_description: Fast image denoising on a CPU, with error bars

theme:
  font: false
  features: [content.code.copy, navigation.sections]

nav:
  - Home: index.md
  - Guides:
      - Photos: guides/photos.md
      - Camera raw: guides/raw.md
      - Microscopy: guides/microscopy.md
      - MRI: guides/mri.md
      - Films and diffusion: guides/series.md
      - Astronomy: guides/astronomy.md
      - CT and electron microscopy: guides/ct-and-em.md
      - Documents: guides/documents.md
      - Your own kind of image: guides/fitting.md
  - Reference:
      - Command: command.md
      - Python: python.md
      - napari: napari.md
      - Reports: report.md
      - Formats: formats.md
      - More formats: more-formats.md
      - Noise: noise.md
      - Outliers and blanks: outliers.md
      - Stacks: stacks.md
      - Large data: large-data.md
      - Error bars: error-bars.md
      - Fitting: fitting.md
      - Model file: model-file.md
  - Method and figures:
      - How it works: how-it-works.md
      - The GP paper: paper.md
      - Benchmarks: benchmarks.md
      - Speed: speed.md
  - Development:
      - Contributing: contributing.md
      - Training: training.md

validation:
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
