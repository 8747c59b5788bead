add_subdirectory(engine)
olmem_add_plugin(sim SOURCES calls.c captures.c controls.c ipc.c memory.c plugin.c programs.c
                 queues.c streams.c LIBRARIES olmem_sim_engine olmem_host_programs)
