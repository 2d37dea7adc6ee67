name: gpdenoise
display_name: gpdenoise
categories: [Image Processing]
contributions:
  commands:
    - id: gpdenoise.widget
      title: Denoise an image layer
      python_name: gpdenoise.napari.widget:Denoiser
  widgets:
    - command: gpdenoise.widget
      display_name: Denoise
