from rnn_torch.cli.app import main

main()
