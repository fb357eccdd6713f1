- id: tpugen-fmt
  name: tpugen fmt
  entry: tpugen fmt
  language: python
  files: \.tpuspec$
- id: tpugen-check
  name: tpugen check
  entry: tpugen check
  language: python
  files: \.tpuspec$
# Any file may matter here: a base spec, the user's Python, or a script edited by hand.
- id: tpugen-drift
  name: tpugen build --check
  entry: tpugen build --check
  language: python
  pass_filenames: false
  always_run: true
