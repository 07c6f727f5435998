name: truetick
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
