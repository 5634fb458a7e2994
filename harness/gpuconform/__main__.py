from gpuconform.cli import main

main()
