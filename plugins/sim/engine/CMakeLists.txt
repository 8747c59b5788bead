add_library(olmem_sim_engine STATIC device.c event.c graph.c hold.c machine.c memory.c
            shared_pages.c stream.c transfer.c)
target_include_directories(olmem_sim_engine PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(olmem_sim_engine PUBLIC Threads::Threads)
olmem_strict(olmem_sim_engine)
