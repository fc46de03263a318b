"""The names of the files from which the usual package managers install."""

MANIFESTS = (
    *("*.lock", "*.lockb", "*lock.json", "*lock.yaml", "*lock.yml", "*lock.toml", "*.lockfile", "*.resolved"),
    *("package.json", "npm-shrinkwrap.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc*", ".nvmrc"),
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "constraints*.txt", "environment.y*ml"),
    *("Cargo.toml", "go.mod", "go.sum", "go.work", "Gemfile", "*.gemspec", "composer.json", "mix.exs"),
    *("pom.xml", "*.gradle", "*.gradle.kts", "*.csproj", "Package.swift", "Podfile", "conanfile.*"),
    *("deno.json*", "pixi.toml", "pubspec.yaml", "vcpkg.json"),
    *(".tool-versions", ".python-version", "mise.toml", "rust-toolchain*", "flake.nix", ".gitmodules"),
)
