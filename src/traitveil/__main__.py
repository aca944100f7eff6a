from traitveil.cli.main import main

raise SystemExit(main())
