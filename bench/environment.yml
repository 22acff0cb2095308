# The peers on the CPU, and what draws the charts.
name: axeb-bench
channels: [conda-forge]
dependencies:
  - matplotlib-base
  - openmpi
  - petsc4py
  - pip
  - scikit-sparse >=0.5
  - scipy
  - pip: [pypardiso, qulacs]
