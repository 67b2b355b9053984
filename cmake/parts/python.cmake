# The Python package and the start-up module that attaches the PyTorch recorder, in a folder beside the plugin.

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/python src/python/*.py
     src/python/py.typed)
foreach(file ${python_files})
    configure_file(src/python/${file} lib/python/${file} COPYONLY)
    get_filename_component(folder ${file} DIRECTORY)
    install(FILES src/python/${file} DESTINATION lib/rankscope/python/${folder})
endforeach()
