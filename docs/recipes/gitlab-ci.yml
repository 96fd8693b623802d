# The runner needs docker, and npucheck on PATH.
check-image:
  script:
    - ./check-image.sh "$CI_REGISTRY_IMAGE:$CI_COMMIT_SHA" 910B3 --for pytorch
  artifacts:
    when: always
    reports:
      junit: npucheck.xml
