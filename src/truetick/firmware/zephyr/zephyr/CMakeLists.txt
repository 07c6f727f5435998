if(CONFIG_TRUETICK)
  zephyr_include_directories(${ZEPHYR_CURRENT_MODULE_DIR})
  zephyr_library()
  zephyr_library_sources(
    ${ZEPHYR_CURRENT_MODULE_DIR}/truetick.c
    ${ZEPHYR_CURRENT_MODULE_DIR}/truetick_zephyr.c
  )
endif()
