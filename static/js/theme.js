// Loaded before the first paint, so that a stored theme never flashes the other one.
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
