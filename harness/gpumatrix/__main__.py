from gpumatrix.cli.app import main

main()
