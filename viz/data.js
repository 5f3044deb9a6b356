// What player.py wrote into the page. The other scripts follow this one, in the same module.

const byId = (id) => document.getElementById(id);
const { scenes, live, why } = JSON.parse(byId("data").textContent);
const stage = byId("stage");
