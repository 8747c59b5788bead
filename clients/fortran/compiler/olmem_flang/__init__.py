"""olmem-flang: flang, with CUDA Fortran lowered to olmem's runtime and to PTX.

`parser` gets flang's high-level IR (HLFIR) of a source. `device` takes the kernels out of that,
`host` replaces what is left of CUDA Fortran with calls, and flang compiles both halves. `link`
joins the device halves of a whole program. `driver` reads the command line and runs these steps.
"""
