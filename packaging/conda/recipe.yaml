# Build with: rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: openmm-gridbody
  version: 0.3.0

source:
  path: ../..

build:
  script: python -m pip install . --no-build-isolation --no-deps -v
  python:
    entry_points:
      - gridbody = openmmgridbody._cli:main

requirements:
  # For the CUDA platform, build where the CUDA toolkit is installed.
  build:
    - ${{ compiler('cxx') }}
    - cmake >=4.4
    - ninja
    - swig >=4.5
  host:
    - python >=3.11
    - pip
    - scikit-build-core >=1.1
    - openmm >=8.6.1,<8.7
    - eigen >=5
  run:
    - python
    - ${{ pin_compatible('openmm', upper_bound='x.x') }}
    - numpy >=2.4
    - scipy >=1.17
    - filelock >=4.2
    - gemmi >=0.7.5
    - mrcfile >=1.5.4
    - matplotlib-base >=3.11
    - propka >=3.5.1,<3.6
    - tqdm >=4.70

tests:
  - files:
      source:
        - examples/demo.py
    script:
      - gridbody info
      - python examples/demo.py

about:
  summary: Rigid bodies that interact through 3-D grids, for OpenMM
  license: MIT
  license_file: LICENSE
