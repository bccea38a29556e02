from frit import _launcher

_launcher.main()
